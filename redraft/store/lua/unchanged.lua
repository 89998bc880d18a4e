-- Run request.commands, with nothing in between, if the request is unchanged(). Returns whether.
if not unchanged(request) then
  return 0
end
for _, command in ipairs(request.commands) do
  call(unpack(command))
end
return 1
