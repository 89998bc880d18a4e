-- Run request.commands, with nothing in between, if the fields of the hash request.key are still
-- as request.expect has them. Returns whether they were.
for field, value in pairs(request.expect) do
  if call('HGET', request.key, field) ~= value then
    return 0
  end
end
for _, command in ipairs(request.commands) do
  call(unpack(command))
end
return 1
