-- Commit one transition if the run is still at `version`, and its `guard` holds. A claim must first
-- pass its batch and its model's gate, or it is parked. Returns {outcome, ...}.
local key = '$run' .. request.run
local stored = call('HMGET', key, 'version', 'state')
if (tonumber(stored[1]) or 0) ~= request.version or not holds(request.guard) then
  return {'conflict', stored[1], stored[2]}
end

local member, claim = request.member, request.claim

-- The one way for a step to wait: in a set, from which whatever it waits for releases it. With
-- `look_again_at` it also comes back by itself at that time.
local function park(set, order, look_again_at)
  -- First a write that a full Redis refuses, so that the script fails whole or not at all.
  call('HSET', key, 'version', stored[1])
  special.FORGET(member)
  if set then
    call('ZADD', set, order, member)
    call('HSET', '$PARKED', member, set)
  end
  if look_again_at then
    call('ZADD', '$DUE', look_again_at, member)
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
  local parked = park('$HANDED_OVER', now, soon('$HANDED_OVER', now) + (given(left.to) and 4 or 0))
  call('HSET', key, 'lacks', left.lacks)
  if given(left.to) then
    local list, bell = '$left_to' .. left.to .. ':' .. left.lane, '$bell' .. left.to
    if not call('LPOS', list, left.message) then
      call('LPUSH', list, left.message)
    end
    call('LPUSH', bell, 1)
    call('LTRIM', bell, 0, 9)
    call('EXPIRE', list, 3600)
    call('EXPIRE', bell, 3600)
  end
  return parked
end

-- The step's Gate, if it calls a model, and the keys of its batch, if that bears on it.
local terms, batch_id = claim and given(claim.gate), claim and given(claim.batch_id)
local gate = terms and '$gate' .. terms.model
local batch = batch_id and '$batch' .. batch_id
local in_flight = batch_id and '$batch_calls' .. batch_id

local budget = terms and given(terms.budget_usd)
if budget and (tonumber(call('HGET', claim.usage, 'spent')) or 0) >= budget then
  return {'stopped', 'budget', batch and call('HGET', batch, 'opened') or false}
end

if batch then
  local known = call('HMGET', batch,
    'cost', 'max_cost_usd', 'stopped', 'running', 'rested', 'opened', 'stumbled')
  local cost, limit, stopped = tonumber(known[1]) or 0, tonumber(known[2]), known[3]
  if limit and cost >= limit then
    return {'stopped', 'cost', known[6]}
  end
  if claim.starts_row then
    if stopped and stopped ~= 'paused' then
      return {'stopped', stopped, known[6]}
    end
    -- Start only as many rows at once as the money left is likely to see through.
    local running, rested = tonumber(known[4]) or 0, tonumber(known[5]) or 0
    local tight = limit and running > 0 and cost + (running + 1) * cost / rested > limit
    if limit and rested == 0 then
      -- Until a row's cost is known, one at a time. If calls fail, a second row shows whether the
      -- first is at fault or the model is.
      tight = running >= (known[7] and 2 or 1)
    end
    if stopped or tight then
      return park('$batch_held' .. batch_id, claim.created_at)
    end
  end
end

-- Under a batch's limit, only as many calls at once as the money left would pay for at the price of
-- its dearest call so far. A model that it has yet to pay, such as a fallback, gets one at a time.
local budgeted = batch and gate and tonumber(call('HGET', batch, 'max_cost_usd'))
local function affordable()
  local known = call('HMGET', batch, 'cost', 'dearest', 'trying ' .. gate)
  local calls = call('SCARD', in_flight)
  if known[3] and known[3] ~= 'paid' and call('SISMEMBER', in_flight, known[3]) == 1 then
    return false
  end
  local need = (tonumber(known[1]) or 0) + (calls + 1) * (tonumber(known[2]) or 0)
  return calls == 0 or need <= budgeted
end
if budgeted and not affordable() then
  for _, other in ipairs(call('SMEMBERS', in_flight)) do
    if not call('ZSCORE', '$LEASES', other) then  -- its worker died, or its run was cancelled
      call('SREM', in_flight, other)
    end
  end
  if not affordable() then
    local rows = tonumber(call('HGET', batch, 'running')) or 0
    return park(nil, nil, clock() + math.max(1, rows / 20))
  end
end

local tokens = 0
if gate then
  local now = clock()
  local per_request, per_token = spacing(terms.requests_per_minute), spacing(terms.tokens_per_minute)
  local lanes, lane = gate_lanes(gate), gate .. ':' .. claim.lane
  local outage = outage_at(gate, now)
  if outage and outage.untested then  -- for all that is known, it ended long ago
    outage.since = now
    call('HSET', gate, 'down_since', now, 'probe_at', now)
  end
  -- A spent quota holds up only the steps that have somewhere else to go.
  if outage and (outage.kind == 'outage' or terms.has_spare) then
    local gives_up_at = math.max(outage.since, terms.waits_from) + terms.wait_seconds
    if outage.kind == 'outage' and now >= gives_up_at then
      local opened = batch and call('HGET', batch, 'opened') or false
      return {'stopped', 'outage', opened, unpack(outage_reply(outage))}
    end
    local its_turn = claim.released or terms.has_fallback or call('EXISTS', unpack(lanes)) == 0
    if not (outage.probe_due and its_turn) then
      call('SADD', '$GATES', gate)
      if batch then
        call('HSET', batch, 'gate', gate)
      end
      return park(lane, now, terms.has_fallback and soon(lane, now) or gives_up_at)
    end
  end

  local recovering = now - (tonumber(call('HGET', gate, 'recovered_at')) or 0)
  if recovering < RAMP_SECONDS then
    per_request = math.max(per_request, RAMP_INTERVAL / 2 ^ recovering)
  end
  local opens_at, requests_at, tokens_at = gate_opens_at(gate)
  local paced = per_request > 0 or per_token > 0
  -- A newcomer waits behind the steps of its own priority or a higher one, and passes the rest.
  local queue = paced and not claim.released and not outage
    and call('EXISTS', unpack(lanes, 1, claim.lane / 3 + 1)) > 0
  if paced then
    tokens = tonumber(call('HGET', gate, 'mean_tokens')) or 1000
    call('HSET', gate, 'interval', math.max(per_request, per_token * tokens))
    keep_gate(gate)
  elseif claim.released or now < opens_at then
    call('HDEL', gate, 'interval')
  end
  if now < opens_at or queue then
    call('SADD', '$GATES', gate)
    -- A step that was let through too early goes back to the front.
    local front = claim.released and tonumber(call('ZRANGE', lane, 0, 0, 'WITHSCORES')[2])
    return park(lane, front and front - 0.001 or now, outage and soon(lane, now))
  end
  if outage then
    call('HSET', gate, 'probe', member)
  end
  if budgeted then
    call('SADD', in_flight, member)
    if call('HGET', batch, 'trying ' .. gate) ~= 'paid' then
      call('HSET', batch, 'trying ' .. gate, member)
    end
  end
  if paced then
    local from = claim.released and now - GATE_SLACK or now
    call('HSET', gate,
      'requests_at', math.max(requests_at, from) + per_request,
      'tokens_at', math.max(tokens_at, from) + per_token * tokens)
  end
end

-- A transition's first command is always an HSET, which a full or read-only Redis refuses.
perform(request.commands)

local reads = request.reads or {}
return {'done', tokens, #reads > 0 and call('HMGET', key, unpack(reads)) or {}}
