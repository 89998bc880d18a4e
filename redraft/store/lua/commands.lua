-- Commands of our own, which `perform` runs beside Redis's. Put before every script.
local special = {}

local function perform(commands)
  local replies = {}
  for i, command in ipairs(commands) do
    local own = special[command[1]]
    if own then
      replies[i] = own(unpack(command, 2)) or false
    else
      replies[i] = call(unpack(command))
    end
  end
  return replies
end

-- Take a step from wherever it is.
function special.FORGET(member)
  for _, set in ipairs({'$DUE', '$LEASES', '${sent}0', '${sent}3', '${sent}6'}) do
    call('ZREM', set, member)
  end
  local set = call('HGET', '$PARKED', member)
  if set then
    call('ZREM', set, member)
    call('HDEL', '$PARKED', member)
  end
end

-- Send a lost step again, unless something has happened to it since it was found.
function special.RESEND(lane, member, was, now, push)
  if tonumber(call('ZSCORE', '$sent' .. lane, member)) == was then
    call(unpack(push))
    call('ZADD', '$sent' .. lane, now, member)
    return 1
  end
end

-- Set fields on a run without ever bringing it back, and only while the claim `owner`, unless that
-- is empty, holds a step of it.
function special.NOTE(run_id, owner, fields)
  local state = call('HGET', '$run' .. run_id, 'state')
  if state and string.find(state, owner, 1, true) then
    for name, value in pairs(fields) do
      call('HSET', '$run' .. run_id, name, value)
    end
    return 1
  end
end

-- Drop a run, and the Celery results that its fields name.
function special.ERASE(run_id)
  for _, name in ipairs(call('HKEYS', '$run' .. run_id)) do
    local task_id = string.match(name, '^$RESULT_FIELD(.*)')
    if task_id then
      call('UNLINK', '$celery_result' .. task_id)
    end
  end
  call('UNLINK', '$run' .. run_id)
end

function special.UNUSE(recipe)
  if call('HINCRBY', recipe, 'users', -1) <= 0 then
    call('DEL', recipe)
  end
end

-- Hold an attachment until `ends`, a time or 'inf'. Its keys expire with its longest hold, and go
-- at once if it has none. Returns 1 if its file is stored.
function special.HOLD(sha256, holder, ends)
  local data = '$attachment' .. sha256
  local text, holders = data .. ':text', data .. ':holders'
  if ends == 0 then
    call('ZREM', holders, holder)  -- which a full Redis allows, unlike ZADD
  else
    call('ZADD', holders, ends, holder)
  end
  call('ZREMRANGEBYSCORE', holders, '-inf', clock())
  local longest = call('ZRANGE', holders, -1, -1, 'WITHSCORES')[2]
  for _, key in ipairs({data, text, holders}) do
    if not longest then
      call('UNLINK', key)
    elseif longest == 'inf' then
      call('PERSIST', key)
    else
      call('EXPIREAT', key, math.ceil(tonumber(longest)))
    end
  end
  return call('EXISTS', data)
end

function special.USE(usage, teams, team, seconds, group, counts)
  for name, count in pairs(counts) do
    call('HINCRBYFLOAT', usage, name .. ' ' .. group, count)
  end
  call('HINCRBYFLOAT', usage, 'spent', counts.cost_usd or 0)
  call('SADD', teams, team)
  call('EXPIRE', usage, seconds)
  call('EXPIRE', teams, seconds)
end

-- A batch has only this many unstarted rows in the queue, and offers another as each starts. So
-- batches take turns, and a new one waits behind a few rows of each other, whatever their size.
-- A team's batches share that number, so that it gains no turns by splitting its work.
local ROWS_OFFERED = 10

-- Rows go to the due set, from which the sweeper publishes them.
function special.OFFER(batch_id)
  local batch, held = '$batch' .. batch_id, '$batch_held' .. batch_id
  local waiting = call('ZCARD', held)
  local team = string.match(batch_id, '^(.-)~')
  local rivals = team and '$HOLDING@' .. team  -- see keys.of_team
  local share = math.ceil(ROWS_OFFERED / math.max(1, rivals and call('SCARD', rivals) or 0))
  local room = share - ((tonumber(call('HGET', batch, 'queued')) or 0) - waiting)
  local popped = room > 0 and call('ZPOPMIN', held, room) or {}
  for i = 1, #popped, 2 do
    call('HDEL', '$PARKED', popped[i])
    call('ZADD', '$DUE', popped[i + 1], popped[i])
  end
  local holds = waiting > #popped / 2
  call(holds and 'SADD' or 'SREM', '$HOLDING', batch_id)
  if rivals then
    call(holds and not call('HGET', batch, 'stopped') and 'SADD' or 'SREM', rivals, batch_id)
  end
end

-- A row's run has another status, and so has each row of a later batch that follows it.
function special.FOLLOW(batch_id, run_id, was, status, ends)
  for _, id in ipairs(call('SMEMBERS', '$batch_followers' .. batch_id)) do
    local batch, tries = '$batch' .. id, '$batch_tries' .. id
    local index = call('HGET', tries, 'run:' .. run_id)
    if index then
      call('HSET', tries, 'kept:' .. index, status .. ' ' .. run_id .. ' follows')
      call('HINCRBY', batch, was, -1)
      call('HINCRBY', batch, status, 1)
      call('HINCRBY', batch, 'stirred', status == 'running' and 1 or 0)
      call('ZADD', '$BATCH_EXPIRY', 'GT', ends, id)
    end
  end
end

-- A row's call is over. `cost` is false if it was not billed.
function special.CALLED(batch_id, member, gate, cost)
  local batch = '$batch' .. batch_id
  if call('SREM', '$batch_calls' .. batch_id, member) == 1 and cost then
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
function special.SETTLE(gate, per_minute, reserved, used)
  call('HINCRBYFLOAT', gate, 'tokens_at', (used - reserved) * spacing(per_minute))
  if used > 0 then
    local mean = tonumber(call('HGET', gate, 'mean_tokens')) or used
    call('HSET', gate, 'mean_tokens', 0.8 * mean + 0.2 * used)
  end
  keep_gate(gate)
end
