-- Commit one transition if the run is still at `version`. A claim must first pass its batch and
-- its model's gate, or it is parked. Returns {outcome, ...}.
local stored = call('HMGET', request.key, 'version', 'state')
if (tonumber(stored[1]) or 0) ~= request.version then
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

local function park(set, order)
  -- First a write that a full Redis refuses, so that the script fails whole or not at all.
  call('HSET', request.key, 'version', stored[1])
  forget(unpack(claim.place))
  call('ZADD', set, order, claim.place[1])
  call('HSET', claim.place[2], claim.place[1], set)
  return {'parked'}
end

-- A row told that its batch had stopped must not end, and stop it again, once it is resumed.
local refusal = request.refusal
if refusal and call('HGET', refusal.batch, 'opened') ~= refusal.opened then
  return {'resumed'}
end

if claim and claim.batch then
  local batch = call('HMGET', claim.batch,
    'cost', 'max_cost_usd', 'stopped', 'running', 'rested', 'opened')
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
    local tight = limit and running > 0
      and (rested == 0 or cost + (running + 1) * cost / rested > limit)
    if stopped or tight then
      return park(claim.held, claim.created_at)
    end
  end
end

local tokens = 0
if claim and claim.gate then
  local gate, now = claim.gate, clock()
  local opens_at, requests_at, tokens_at = gate_opens_at(gate)
  local paced = claim.per_request > 0 or claim.per_token > 0
  -- A newcomer waits behind the steps of its own priority or a higher one, and passes the rest.
  local ahead = {gate .. ':0', gate .. ':3', gate .. ':6'}
  local queue = paced and not claim.released
    and call('EXISTS', unpack(ahead, 1, claim.lane / 3 + 1)) > 0
  if paced then
    tokens = tonumber(call('HGET', gate, 'mean_tokens')) or 1000
    call('HSET', gate, 'interval', math.max(claim.per_request, claim.per_token * tokens))
    keep_gate(gate)
  end
  if now < opens_at or queue then
    call('SADD', claim.gates, gate)
    if not paced then
      call('HDEL', gate, 'interval')
    end
    local lane = gate .. ':' .. claim.lane
    -- A step that was let through too early goes back to the front.
    local front = claim.released and tonumber(call('ZRANGE', lane, 0, 0, 'WITHSCORES')[2])
    return park(lane, front and front - 0.001 or now)
  end
  if paced then
    local from = claim.released and now - GATE_SLACK or now
    call('HSET', gate,
      'requests_at', math.max(requests_at, from) + claim.per_request,
      'tokens_at', math.max(tokens_at, from) + claim.per_token * tokens)
  end
end

local special = {FORGET = forget, RELEASE = release_held}

function special.UNUSE(recipe)
  if call('HINCRBY', recipe, 'users', -1) <= 0 then
    call('DEL', recipe)
  end
end

function special.PAUSE(gate, time)
  if time > (tonumber(call('HGET', gate, 'paused_until')) or 0) then
    call('HSET', gate, 'paused_until', time)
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

-- The first command is always an HSET, which a full or read-only Redis refuses.
for _, command in ipairs(request.commands) do
  local run = special[command[1]]
  if run then
    run(unpack(command, 2))
  else
    call(unpack(command))
  end
end

return {'done', tokens, #request.reads > 0 and call('HMGET', request.key, unpack(request.reads)) or {}}
