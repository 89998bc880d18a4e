-- Take up to request.most messages, from the lists of request.order in turn. Returns how many more
-- are waiting, and {list, message, and if it was recorded its delivery tag, how often it has been
-- taken and its task's id} for each.
for _, lane in ipairs(request.lanes) do
  while call('LMOVE', lane.offered, lane.list, 'LEFT', 'RIGHT') do end
end

-- A step needs no record: the sweeper sends it again. Any other message has no run behind it yet,
-- so it goes into kombu's record of unacknowledged messages before it leaves its lane.
local function record(message)
  if string.sub(message, 1, 8) == '{"sent":' then
    return
  end
  local readable, tag, id = pcall(function()
    local parsed = cjson.decode(message)
    return parsed.properties.delivery_tag, type(parsed.headers) == 'table' and parsed.headers.id
  end)
  if not readable or type(tag) ~= 'string' then
    return
  end
  call('HSET', request.unacked, tag, '[' .. message .. ',"","' .. request.queue .. '"]')
  call('ZADD', request.unacked .. ':index', clock(), tag)
  return tag, call('HINCRBY', request.unacked .. ':tries', tag, 1), type(id) == 'string' and id or ''
end

local waiting, taken = 0, {}
for _, list in ipairs(request.order) do
  waiting = waiting + call('LLEN', list)
end
-- No more than this worker's share, or the first to wake would leave the others idle.
local most = math.min(request.most, math.ceil(waiting / math.max(call('HLEN', request.workers), 1)))
for position, list in ipairs(request.order) do
  while #taken < most do
    local message = call('LINDEX', list, -1)
    if not message then
      break
    end
    local tag, tries, id = record(message)
    call('RPOP', list)
    table.insert(taken, {position - 1, message, tag, tries, id})
    if tag and tries > 1 then  -- it may have killed its last worker, so none is taken after it
      most = 0
    end
  end
end
return {waiting - #taken, taken}
