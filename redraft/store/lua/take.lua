-- Take one message from the first of request.order that has any. Returns {lane, message, its
-- delivery tag if it was recorded, whether more are waiting}, or nothing.
for _, lane in ipairs(request.lanes) do
  while call('LMOVE', lane.offered, lane.list, 'LEFT', 'RIGHT') do end
end

-- A step needs no record: the sweeper sends it again. Any other message has no run behind it yet,
-- so it goes into kombu's record of unacknowledged messages before it leaves its lane.
local function record(message)
  if string.sub(message, 1, 8) == '{"sent":' then
    return false
  end
  local readable, tag = pcall(function() return cjson.decode(message).properties.delivery_tag end)
  if not readable or type(tag) ~= 'string' then
    return false
  end
  call('HSET', request.unacked, tag, '[' .. message .. ',"","' .. request.queue .. '"]')
  call('ZADD', request.unacked .. ':index', clock(), tag)
  return tag
end

for position, list in ipairs(request.order) do
  local message = call('LINDEX', list, -1)
  if message then
    local tag = record(message)
    call('RPOP', list)
    return {position - 1, message, tag, call('EXISTS', unpack(request.order))}
  end
end
return false
