-- Put before every script. Scripts hold compare-and-set and timing; the rules are the dispatcher's.
local request = cjson.decode(ARGV[1])
local call = redis.call

local function clock()
  local time = call('TIME')
  return tonumber(time[1]) + tonumber(time[2]) / 1e6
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

-- Move up to `count` held rows to the due set, from which the sweeper publishes them.
local function release_held(held, parked, due, count)
  local popped = call('ZPOPMIN', held, count)
  for i = 1, #popped, 2 do
    call('HDEL', parked, popped[i])
    call('ZADD', due, popped[i + 1], popped[i])
  end
  return #popped / 2
end
