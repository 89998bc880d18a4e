-- A run's fields, as HGETALL gives them, less those that are aside.
local key, flat = '$run' .. request, {}
for _, name in ipairs(call('HKEYS', key)) do
  if string.sub(name, 1, 1) ~= '$ASIDE' then
    flat[#flat + 1] = name
    flat[#flat + 1] = call('HGET', key, name)
  end
end
return flat
