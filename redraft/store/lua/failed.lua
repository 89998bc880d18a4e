-- Note a call that got no answer. Returns whether its model is to blame, rather than the step. With
-- request.testable it returns 'test' in place of deciding that the model is down, or still is.
local terms, now = request.gate, clock()
local gate = '$gate' .. terms.model
local known = call('HMGET', gate,
  'down_since', 'down_kind', 'answered_at', 'address', 'first_failed', 'recovered_at', 'probe')
local undecided = request.testable and (known[2] ~= 'outage' or known[7] == request.member)

local function mark_down()
  local since = tonumber(known[1]) or request.started
  -- Probes grow rarer as an outage lasts, but its end is never noticed much late.
  local pause = math.max(math.min((now - since) / 10, 15), 0.5, math.min(request.retry_after, 60))
  call('HSET', gate, 'down_since', since, 'down_kind', request.kind, 'cause', request.cause,
    'probe_at', now + pause)
  keep_gate(gate)
  if known[2] ~= request.kind then
    -- Steps that were waiting for the rate limit look again: they may have a fallback, and their
    -- wait must now be given its limit.
    for _, lane in ipairs(gate_lanes(gate)) do
      for _, member in ipairs(call('ZRANGE', lane, 0, -1)) do
        call('ZADD', '$DUE', 'NX', now, member)
      end
    end
  end
end

if request.kind == 'quota' or known[1] then
  if undecided then
    return 'test'
  end
  mark_down()
  return request.kind == 'outage' or terms.has_spare
end

-- The model has answered a call that began after this step's first, so the step is at fault.
if (tonumber(known[3]) or 0) > request.first_started then
  return false
end
-- A server that has never answered, and does not itself say that it is failing, is more likely a
-- mistyped address. Waiting would only hide that.
if not (request.declared or terms.has_spare or known[4] == terms.address) then
  return false
end

local failures = call('HINCRBY', gate, 'failures', 1)
local alone = not known[5] or known[5] == request.run
call('HSET', gate, 'first_failed', alone and request.run or '')
keep_gate(gate)
-- Rows may wait for an hour and then stop their batch, so they need more evidence: one row that
-- fails alone cannot be told from a bad row. Trying a fallback takes no such wait.
local cautious = request.is_row and not terms.has_spare
if failures >= (cautious and 5 or 3) and not (cautious and alone) then
  if undecided then
    return 'test'
  end
  mark_down()
  return true
end
return now < (tonumber(known[6]) or 0) + RAMP_SECONDS
