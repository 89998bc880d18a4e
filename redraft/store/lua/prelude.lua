-- Put before every script. Scripts hold compare-and-set and timing; the rules are the dispatcher's.
-- A name after a dollar sign is replaced by its value in keys.py.
local request = cjson.decode(ARGV[1])
local call = redis.call

local function clock()
  local time = call('TIME')
  return tonumber(time[1]) + tonumber(time[2]) / 1e6
end

-- JSON's null is true to Lua.
local function given(value)
  return value ~= cjson.null and value
end

-- Whether a Guard, if there is one, still holds.
local function holds(guard)
  for field, value in pairs(given(guard) and guard[2] or {}) do
    if call('HGET', guard[1], field) ~= given(value) then
      return false
    end
  end
  return true
end

-- See keys.lane.
local function lane_list(number)
  return number == 0 and '$QUEUE' or '$QUEUE\6\22' .. number
end

-- The seconds for each request or token, under a limit that may not be set.
local function spacing(per_minute)
  return given(per_minute) and per_minute > 0 and 60 / per_minute or 0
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

local function outage_at(gate, now)
  local state = call('HMGET', gate, 'down_since', 'down_kind', 'cause', 'probe_at', 'probe')
  if not state[1] then
    return nil
  end
  -- A probe is over when its lease is, so one whose worker died holds nothing up.
  local probing = state[5] and call('ZSCORE', '$LEASES', state[5])
  local idle = probing and -1 or now - tonumber(state[4])
  return {
    since = tonumber(state[1]), kind = state[2], cause = state[3],
    idle = idle, probe_due = idle >= 0, untested = idle > 60,
  }
end

local function outage_reply(outage)
  return {outage.kind, outage.cause, tostring(outage.since), tostring(outage.idle)}
end
