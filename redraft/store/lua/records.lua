-- A run's fields, as HGETALL gives them, less those whose names start with request.aside.
local flat = {}
for _, name in ipairs(call('HKEYS', request.key)) do
  if string.sub(name, 1, #request.aside) ~= request.aside then
    flat[#flat + 1] = name
    flat[#flat + 1] = call('HGET', request.key, name)
  end
end
return flat
