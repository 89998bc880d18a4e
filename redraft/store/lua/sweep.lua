-- Take what has come due. Returns {steps to publish, steps let through a gate, expired leases,
-- run timers, batch timers, seconds until there is more}.
local now = clock()
local LIMIT = 200
local wake = now + request.longest_sleep

-- A gap in the whole fleet's sweeping means that Redis was down, frozen or refusing writes. No
-- lease could be renewed meanwhile, so their holders get time to do that before any is taken.
local own = call('HMGET', '$SWEEP', 'swept_at', 'spared_until')
local gap, spared_until = now - (tonumber(own[1]) or now), tonumber(own[2]) or 0
if gap > request.lease / 2 then
  spared_until = now + math.min(math.max(request.lease / 2, 2), 6)
end
if gap > 0.1 or gap <= 0 then
  call('HSET', '$SWEEP', 'swept_at', now, 'spared_until', spared_until)
end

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
local steps = overdue('$DUE')
for _, member in ipairs(steps) do
  call('ZADD', '$sent' .. cjson.decode(member)[6], now, member)
  call('ZREM', '$DUE', member)
end
wake = math.min(wake, first_score('$DUE'))

-- A released step takes lane 0 if it is interactive, else lane 3, ahead of new batch work. Few are
-- let into each at a time: those that waited there for a slot would all reach the gate at once.
local released, room = {}, {}
local function has_room(list)
  room[list] = room[list] or 10 - call('LLEN', lane_list(list))
  return room[list] > 0
end

local function release(gate, lane, member)
  call('ZADD', '$sent' .. math.min(lane, 3), now, member)
  call('ZREM', gate .. ':' .. lane, member)
  call('HDEL', '$PARKED', member)
  released[#released + 1] = member
end

local function release_one(gate)
  -- After nine interactive turns in a row batch work gets one, so that it never starves.
  local streak = tonumber(call('HGET', gate, 'streak')) or 0
  for _, lane in ipairs(streak >= 9 and {3, 6, 0} or {0, 3, 6}) do
    local member, list = call('ZRANGE', gate .. ':' .. lane, 0, 0)[1], math.min(lane, 3)
    if member and has_room(list) then
      release(gate, lane, member)
      call('HSET', gate, 'streak', lane == 0 and streak + 1 or 0)
      room[list] = room[list] - 1
      return true
    end
  end
end

-- Whichever has waited longest, whatever its priority: steps that fail by their own fault must not
-- be the only ones ever tried.
local function release_probe(gate)
  local oldest, since = nil, math.huge
  for _, lane in ipairs({0, 3, 6}) do
    local first = first_score(gate .. ':' .. lane)
    if first < since then
      oldest, since = lane, first
    end
  end
  if oldest then
    release(gate, oldest, call('ZRANGE', gate .. ':' .. oldest, 0, 0)[1])
    call('HSET', gate, 'released_until', now + 0.5)
  end
end

for _, gate in ipairs(call('SMEMBERS', '$GATES')) do
  local state = call('HMGET', gate, 'interval', 'released_until')
  local turn_at = math.max(gate_opens_at(gate), tonumber(state[2]) or 0, now - GATE_SLACK)
  local outage = outage_at(gate, now)
  if outage and outage.kind == 'outage' then
    if outage.probe_due and turn_at <= now then
      release_probe(gate)
    end
    turn_at = math.huge
  end
  -- The claim is what paces. This only keeps the next step back until the last has had time to
  -- claim, and is capped because an interval reckoned from tokens can be far too long.
  local interval = math.min(tonumber(state[1]) or 0, 0.25)
  while turn_at <= now and release_one(gate) do
    turn_at = turn_at + interval
    call('HSET', gate, 'released_until', turn_at)
  end
  if call('EXISTS', unpack(gate_lanes(gate))) == 0 then
    call('SREM', '$GATES', gate)
  else
    wake = math.min(wake, turn_at > now and turn_at or now + 0.02)
  end
  keep_gate(gate)
end

for _, entry in ipairs(overdue('$EXPIRY')) do
  local status, run_id = string.match(entry, '^(%S+) (.+)')
  -- The id may have been used again since its run expired.
  local current = call('HGET', '$run' .. run_id, 'status')
  local team = string.match(run_id, '^(.-)~')
  for _, copy in ipairs({'', team and '@' .. team}) do  -- see keys.listing
    if not current then
      call('ZREM', '$RUNS' .. copy, run_id)
    end
    if current ~= status then
      call('ZREM', '$RUNS:' .. status .. copy, run_id)
    end
  end
  call('ZREM', '$EXPIRY', entry)
end
wake = math.min(wake, first_score('$EXPIRY'))

local leases = now >= spared_until and borrow('$LEASES') or {}
local timers, batches = borrow('$TIMERS'), borrow('$BATCH_EXPIRY')
return {steps, released, leases, timers, batches, tostring(wake - now)}
