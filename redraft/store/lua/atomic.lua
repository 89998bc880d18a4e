-- Run a list of commands with nothing in between.
local replies = {}
for i, command in ipairs(request) do
  replies[i] = call(unpack(command))
end
return replies
