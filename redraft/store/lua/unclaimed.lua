-- Steps whose message has left its lane but which nobody has claimed: {lane, member, sent, ...}.
-- A lane is first in, first out, so those are the ones sent before its oldest message.
local found = {}
for _, lane in ipairs(request) do
  local oldest
  for depth = 1, 50 do
    local message = call('LINDEX', lane_list(lane), -depth)
    if not message then
      oldest = math.huge
      break
    end
    -- Other services' messages have no stamp.
    oldest = tonumber(string.match(message, '^{"sent": ?([%d.]+)'))
    if oldest then
      break
    end
  end
  if oldest then
    -- Stamps are made just before the commit, so neighbours can be slightly out of order.
    local before = math.min(oldest - 0.5, clock())
    local entries = call('ZRANGE', '$sent' .. lane, '-inf', before, 'BYSCORE',
      'LIMIT', 0, 1000, 'WITHSCORES')
    for i = 1, #entries, 2 do
      found[#found + 1] = {lane, entries[i], entries[i + 1]}
    end
  end
end
return found
