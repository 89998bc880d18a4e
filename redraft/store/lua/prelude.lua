-- Put before every script. Scripts hold compare-and-set and timing; the rules are the dispatcher's.
local request = cjson.decode(ARGV[1])
local call = redis.call

local function clock()
  local time = call('TIME')
  return tonumber(time[1]) + tonumber(time[2]) / 1e6
end

-- Whether the fields of the hash guard.key are still as guard.expect has them.
local function unchanged(guard)
  for field, value in pairs(guard.expect) do
    if call('HGET', guard.key, field) ~= value then
      return false
    end
  end
  return true
end

-- How late a waiting step may arrive without the fleet losing its turn. It bounds any burst.
local GATE_SLACK = 0.05

local function gate_opens_at(gate)
  local times = call('HMGET', gate, 'requests_at', 'tokens_at', 'paused_until')
  local requests_at, tokens_at = tonumber(times[1]) or 0, tonumber(times[2]) or 0
  return math.max(requests_at, tokens_at, tonumber(times[3]) or 0), requests_at, tokens_at
end

-- Sets that hold a gate's state are dropped a day after their last use.
local function keep_gate(gate)
  call('EXPIRE', gate, 86400)
end

local function gate_lanes(gate)
  return {gate .. ':0', gate .. ':3', gate .. ':6'}
end

-- After an outage calls start this far apart, and twice as close with each second.
local RAMP_INTERVAL, RAMP_SECONDS = 0.25, 8

local function outage_at(gate, leases, now)
  local state = call('HMGET', gate, 'down_since', 'down_kind', 'cause', 'probe_at', 'probe')
  if not state[1] then
    return nil
  end
  -- A probe is over when its lease is, so one whose worker died holds nothing up.
  local probing = state[5] and call('ZSCORE', leases, state[5])
  local idle = probing and -1 or now - tonumber(state[4])
  return {
    since = tonumber(state[1]), kind = state[2], cause = state[3],
    idle = idle, probe_due = idle >= 0, untested = idle > 60,
  }
end

local function outage_reply(outage)
  return {outage.kind, outage.cause, tostring(outage.since), tostring(outage.idle)}
end

-- A batch has only this many unstarted rows in the queue, and offers another as each starts. So
-- batches take turns, and a new one waits behind a few rows of each other, whatever their size.
-- A team's batches share that number, so that it gains no turns by splitting its work.
local ROWS_OFFERED = 10

-- Rows go to the due set, from which the sweeper publishes them.
local function offer_rows(batch, held, parked, due, holding, batch_id)
  local waiting = call('ZCARD', held)
  local team = string.match(batch_id, '^(.-)~')
  local rivals = team and holding .. '@' .. team  -- see keys.of_team
  local share = math.ceil(ROWS_OFFERED / math.max(1, rivals and call('SCARD', rivals) or 0))
  local room = share - ((tonumber(call('HGET', batch, 'queued')) or 0) - waiting)
  local popped = room > 0 and call('ZPOPMIN', held, room) or {}
  for i = 1, #popped, 2 do
    call('HDEL', parked, popped[i])
    call('ZADD', due, popped[i + 1], popped[i])
  end
  local holds = waiting > #popped / 2
  call(holds and 'SADD' or 'SREM', holding, batch_id)
  if rivals then
    call(holds and not call('HGET', batch, 'stopped') and 'SADD' or 'SREM', rivals, batch_id)
  end
end

-- Hold an attachment until `ends`, a time or 'inf'. Its keys expire with its longest hold, and go
-- at once if it has none. Returns 1 if its file is stored.
local function hold(data, text, holders, holder, ends)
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
