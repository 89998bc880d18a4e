-- Run commands with nothing in between. Returns their replies, or nothing if the guard fails.
local guard, commands = unpack(request)
return holds(guard) and perform(commands)
