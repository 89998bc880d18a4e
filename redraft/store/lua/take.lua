-- Take up to request.most messages, from the lanes of request.order in turn; in each, first those
-- left to request.digest. Returns how many more are waiting, and {lane, message, and if it was
-- recorded its delivery tag, how often it has been taken and its task's id} for each.
for _, lane in ipairs({0, 3, 6, 9}) do
  while call('LMOVE', '$offered' .. lane, lane_list(lane), 'LEFT', 'RIGHT') do end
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
  call('HSET', '$UNACKED', tag, '[' .. message .. ',"","$QUEUE"]')
  call('ZADD', '$UNACKED:index', clock(), tag)
  return tag, call('HINCRBY', '$TRIES', tag, 1), type(id) == 'string' and id or ''
end

local waiting, sources, taken = 0, {}, {}
for _, lane in ipairs(request.order) do
  for _, list in ipairs({'$left_to' .. request.digest .. ':' .. lane, lane_list(lane)}) do
    waiting = waiting + call('LLEN', list)
    table.insert(sources, {lane, list})
  end
end
-- No more than this worker's share, or the first to wake would leave the others idle.
local most = math.min(request.most, math.ceil(waiting / math.max(call('HLEN', '$WORKERS'), 1)))
for _, source in ipairs(sources) do
  local lane, list = unpack(source)
  while #taken < most do
    local message = call('LINDEX', list, -1)
    if not message then
      break
    end
    local tag, tries, id = record(message)
    call('RPOP', list)
    table.insert(taken, {lane, message, tag, tries, id})
    if tag and tries > 1 then  -- it may have killed its last worker, so none is taken after it
      most = 0
    end
  end
end
return {waiting - #taken, taken}
