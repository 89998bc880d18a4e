-- Commit one transition if the run is still at `version`, and its `guard` holds. A claim must first
-- pass its batch and its model's gate, or it is parked. Returns {outcome, ...}.
local stored = call('HMGET', request.key, 'version', 'state')
if (tonumber(stored[1]) or 0) ~= request.version
    or (request.guard and not unchanged(request.guard)) then
  return {'conflict', stored[1], stored[2]}
end

local claim = request.claim

local function forget(member, parked, ...)
  for _, set in ipairs({...}) do
    call('ZREM', set, member)
  end
  local set = call('HGET', parked, member)
  if set then
    call('ZREM', set, member)
    call('HDEL', parked, member)
  end
end

-- The one way for a step to wait: in a set, from which whatever it waits for releases it. With
-- `look_again_at` it also comes back by itself at that time.
local function park(place, set, order, look_again_at)
  -- First a write that a full Redis refuses, so that the script fails whole or not at all.
  call('HSET', request.key, 'version', stored[1])
  forget(unpack(place))
  local member, parked, due = unpack(place)
  if set then
    call('ZADD', set, order, member)
    call('HSET', parked, member, set)
  end
  if look_again_at then
    call('ZADD', due, look_again_at, member)
  end
  return {'parked'}
end

-- However many steps wait in a set, about twenty a second look again.
local function soon(set, now)
  return now + math.max(1, call('ZCARD', set) / 20)
end

local left = request.hand_over
if left then
  local now = clock()
  -- Looking again is what notices that the workers it was left to have gone, or others have come.
  local parked = park(left.place, left.set, now, soon(left.set, now) + (left.list and 4 or 0))
  call('HSET', request.key, 'lacks', left.lacks)
  if left.list then
    if not call('LPOS', left.list, left.message) then
      call('LPUSH', left.list, left.message)
    end
    call('LPUSH', left.bell, 1)
    call('LTRIM', left.bell, 0, 9)
    call('EXPIRE', left.list, 3600)
    call('EXPIRE', left.bell, 3600)
  end
  return parked
end

if claim and claim.budget and (tonumber(call('HGET', claim.usage, 'spent')) or 0) >= claim.budget then
  return {'stopped', 'budget', claim.batch and call('HGET', claim.batch, 'opened') or false}
end

if claim and claim.batch then
  local batch = call('HMGET', claim.batch,
    'cost', 'max_cost_usd', 'stopped', 'running', 'rested', 'opened', 'stumbled')
  local cost, limit, stopped = tonumber(batch[1]) or 0, tonumber(batch[2]), batch[3]
  if limit and cost >= limit then
    return {'stopped', 'cost', batch[6]}
  end
  if claim.starts_row then
    if stopped and stopped ~= 'paused' then
      return {'stopped', stopped, batch[6]}
    end
    -- Start only as many rows at once as the money left is likely to see through.
    local running, rested = tonumber(batch[4]) or 0, tonumber(batch[5]) or 0
    local tight = limit and running > 0 and cost + (running + 1) * cost / rested > limit
    if limit and rested == 0 then
      -- Until a row's cost is known, one at a time. If calls fail, a second row shows whether the
      -- first is at fault or the model is.
      tight = running >= (batch[7] and 2 or 1)
    end
    if stopped or tight then
      return park(claim.place, claim.held, claim.created_at)
    end
  end
end

-- Under a batch's limit, only as many calls at once as the money left would pay for at the price of
-- its dearest call so far. A model that it has yet to pay, such as a fallback, gets one at a time.
local budgeted = claim and claim.batch and claim.gate
  and tonumber(call('HGET', claim.batch, 'max_cost_usd'))
local function affordable()
  local batch = call('HMGET', claim.batch, 'cost', 'dearest', 'trying ' .. claim.gate)
  local calls = call('SCARD', claim.calls)
  if batch[3] and batch[3] ~= 'paid' and call('SISMEMBER', claim.calls, batch[3]) == 1 then
    return false
  end
  local need = (tonumber(batch[1]) or 0) + (calls + 1) * (tonumber(batch[2]) or 0)
  return calls == 0 or need <= budgeted
end
if budgeted and not affordable() then
  for _, member in ipairs(call('SMEMBERS', claim.calls)) do
    if not call('ZSCORE', claim.leases, member) then  -- its worker died, or its run was cancelled
      call('SREM', claim.calls, member)
    end
  end
  if not affordable() then
    local rows = tonumber(call('HGET', claim.batch, 'running')) or 0
    return park(claim.place, nil, nil, clock() + math.max(1, rows / 20))
  end
end

local tokens = 0
if claim and claim.gate then
  local gate, now = claim.gate, clock()
  local lanes, lane = gate_lanes(gate), gate .. ':' .. claim.lane
  local outage = outage_at(gate, claim.leases, now)
  if outage and outage.untested then  -- for all that is known, it ended long ago
    outage.since = now
    call('HSET', gate, 'down_since', now, 'probe_at', now)
  end
  -- A spent quota holds up only the steps that have somewhere else to go.
  if outage and (outage.kind == 'outage' or claim.has_spare) then
    local gives_up_at = math.max(outage.since, claim.waits_from) + claim.wait_seconds
    if outage.kind == 'outage' and now >= gives_up_at then
      local opened = claim.batch and call('HGET', claim.batch, 'opened') or false
      return {'stopped', 'outage', opened, unpack(outage_reply(outage))}
    end
    local its_turn = claim.released or claim.has_fallback or call('EXISTS', unpack(lanes)) == 0
    if not (outage.probe_due and its_turn) then
      call('SADD', claim.gates, gate)
      if claim.batch then
        call('HSET', claim.batch, 'gate', gate)
      end
      return park(claim.place, lane, now, claim.has_fallback and soon(lane, now) or gives_up_at)
    end
  end

  local recovering = now - (tonumber(call('HGET', gate, 'recovered_at')) or 0)
  if recovering < RAMP_SECONDS then
    claim.per_request = math.max(claim.per_request, RAMP_INTERVAL / 2 ^ recovering)
  end
  local opens_at, requests_at, tokens_at = gate_opens_at(gate)
  local paced = claim.per_request > 0 or claim.per_token > 0
  -- A newcomer waits behind the steps of its own priority or a higher one, and passes the rest.
  local queue = paced and not claim.released and not outage
    and call('EXISTS', unpack(lanes, 1, claim.lane / 3 + 1)) > 0
  if paced then
    tokens = tonumber(call('HGET', gate, 'mean_tokens')) or 1000
    call('HSET', gate, 'interval', math.max(claim.per_request, claim.per_token * tokens))
    keep_gate(gate)
  elseif claim.released or now < opens_at then
    call('HDEL', gate, 'interval')
  end
  if now < opens_at or queue then
    call('SADD', claim.gates, gate)
    -- A step that was let through too early goes back to the front.
    local front = claim.released and tonumber(call('ZRANGE', lane, 0, 0, 'WITHSCORES')[2])
    return park(claim.place, lane, front and front - 0.001 or now, outage and soon(lane, now))
  end
  if outage then
    call('HSET', gate, 'probe', claim.place[1])
  end
  if budgeted then
    call('SADD', claim.calls, claim.place[1])
    if call('HGET', claim.batch, 'trying ' .. gate) ~= 'paid' then
      call('HSET', claim.batch, 'trying ' .. gate, claim.place[1])
    end
  end
  if paced then
    local from = claim.released and now - GATE_SLACK or now
    call('HSET', gate,
      'requests_at', math.max(requests_at, from) + claim.per_request,
      'tokens_at', math.max(tokens_at, from) + claim.per_token * tokens)
  end
end

local special = {FORGET = forget, OFFER = offer_rows}

special.HOLD = hold

-- A row's run has another status, and so has each row of a later batch that follows it.
function special.FOLLOW(followers, batch, tries, expiry, ends, run_id, was, status)
  for _, id in ipairs(call('SMEMBERS', followers)) do
    local index = call('HGET', tries .. id, 'run:' .. run_id)
    if index then
      call('HSET', tries .. id, 'kept:' .. index, status .. ' ' .. run_id .. ' follows')
      call('HINCRBY', batch .. id, was, -1)
      call('HINCRBY', batch .. id, status, 1)
      call('HINCRBY', batch .. id, 'stirred', status == 'running' and 1 or 0)
      call('ZADD', expiry, 'GT', ends, id)
    end
  end
end

function special.USE(usage, teams, team, ends, group, counts)
  for name, count in pairs(counts) do
    call('HINCRBYFLOAT', usage, name .. ' ' .. group, count)
  end
  call('HINCRBYFLOAT', usage, 'spent', counts.cost_usd or 0)
  call('SADD', teams, team)
  call('EXPIREAT', usage, ends)
  call('EXPIREAT', teams, ends)
end

function special.UNUSE(recipe)
  if call('HINCRBY', recipe, 'users', -1) <= 0 then
    call('DEL', recipe)
  end
end

-- Drop a run, and the Celery results that its fields name.
function special.ERASE(key, field, result)
  for _, name in ipairs(call('HKEYS', key)) do
    if string.sub(name, 1, #field) == field then
      call('UNLINK', result .. string.sub(name, #field + 1))
    end
  end
  call('UNLINK', key)
end

-- A row's call is over. `cost` is false if it was not billed.
function special.CALLED(batch, calls, member, gate, cost)
  if call('SREM', calls, member) == 1 and cost then
    local dearest = math.max(cost, tonumber(call('HGET', batch, 'dearest')) or 0)
    call('HSET', batch, 'dearest', dearest, 'trying ' .. gate, 'paid')
  end
end

function special.PAUSE(gate, time)
  if time > (tonumber(call('HGET', gate, 'paused_until')) or 0) then
    call('HSET', gate, 'paused_until', time)
  end
  keep_gate(gate)
end

-- The model answered a call that began at `started`, so whatever was failing is over.
function special.ANSWERED(gate, address, started)
  local known = call('HMGET', gate, 'answered_at', 'failures', 'down_kind')
  call('HSET', gate, 'answered_at', math.max(tonumber(known[1]) or 0, started), 'address', address)
  if known[2] or known[3] then
    call('HDEL', gate, 'failures', 'first_failed', 'down_since', 'down_kind', 'cause', 'probe')
  end
  if known[3] == 'outage' then
    call('HSET', gate, 'recovered_at', clock(), 'interval', RAMP_INTERVAL, 'released_until', 0)
  end
  keep_gate(gate)
end

-- A claim reserved the mean number of tokens; put the true number in its place.
function special.SETTLE(gate, per_token, reserved, used)
  call('HINCRBYFLOAT', gate, 'tokens_at', (used - reserved) * per_token)
  if used > 0 then
    local mean = tonumber(call('HGET', gate, 'mean_tokens')) or used
    call('HSET', gate, 'mean_tokens', 0.8 * mean + 0.2 * used)
  end
  keep_gate(gate)
end

-- A transition's first command is always an HSET, which a full or read-only Redis refuses.
for _, command in ipairs(request.commands) do
  local run = special[command[1]]
  if run then
    run(unpack(command, 2))
  else
    call(unpack(command))
  end
end

return {'done', tokens, #request.reads > 0 and call('HMGET', request.key, unpack(request.reads)) or {}}
