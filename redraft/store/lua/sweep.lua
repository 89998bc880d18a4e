-- Take what has come due. Returns {steps to publish, steps let through a gate, expired leases,
-- run timers, batch timers, seconds until there is more}.
local now = clock()
local LIMIT = 200
local wake = now + request.longest_sleep

local function first_score(set)
  return tonumber(call('ZRANGE', set, 0, 0, 'WITHSCORES')[2]) or math.huge
end

local function overdue(set)
  return call('ZRANGE', set, '-inf', now, 'BYSCORE', 'LIMIT', 0, LIMIT)
end

-- Entries are put off, not removed: if this sweeper dies, another takes them shortly.
local function borrow(set)
  local members = overdue(set)
  for _, member in ipairs(members) do
    call('ZADD', set, now + 3, member)
  end
  wake = math.min(wake, first_score(set))
  return members
end

-- Noted as sent before they are, so that dying in between only makes them lost messages.
local steps = overdue(request.due)
for _, member in ipairs(steps) do
  call('ZADD', request.sent[tostring(cjson.decode(member)[6])], now, member)
  call('ZREM', request.due, member)
end
wake = math.min(wake, first_score(request.due))

local released = {}
local function release_one(gate)
  -- Every tenth turn goes to batch work, so that it is never starved for good.
  local lanes = call('HINCRBY', gate, 'turn', 1) % 10 == 0 and {3, 6, 0} or {0, 3, 6}
  for _, lane in ipairs(lanes) do
    local member = call('ZRANGE', gate .. ':' .. lane, 0, 0)[1]
    if member then
      call('ZADD', request.sent['0'], now, member)
      call('ZREM', gate .. ':' .. lane, member)
      call('HDEL', request.parked, member)
      released[#released + 1] = member
      return true
    end
  end
  call('SREM', request.gates, gate)
end

for _, gate in ipairs(call('SMEMBERS', request.gates)) do
  local state = call('HMGET', gate, 'interval', 'released_until')
  local turn_at = math.max(gate_opens_at(gate), tonumber(state[2]) or 0, now - GATE_SLACK)
  -- Released steps take the first lane. Keep it short, or they would bury interactive work.
  local room = 10 - call('LLEN', request.first_lane)
  while turn_at <= now and room > 0 and release_one(gate) do
    turn_at, room = turn_at + (tonumber(state[1]) or 0), room - 1
    call('HSET', gate, 'released_until', turn_at)
  end
  keep_gate(gate)
  wake = math.min(wake, room > 0 and turn_at or now + 0.02)
end

for _, entry in ipairs(overdue(request.expiry)) do
  local status, run_id = string.match(entry, '^(%S+) (.+)$')
  -- The id may have been used again since its run expired.
  local current = call('HGET', request.run_prefix .. run_id, 'status')
  if not current then
    call('ZREM', request.runs, run_id)
  end
  if current ~= status then
    call('ZREM', request.runs .. ':' .. status, run_id)
  end
  call('ZREM', request.expiry, entry)
end
wake = math.min(wake, first_score(request.expiry))

local leases = request.take_leases and borrow(request.leases) or {}
local timers, batches = borrow(request.timers), borrow(request.batch_expiry)
return {steps, released, leases, timers, batches, tostring(wake - now)}
