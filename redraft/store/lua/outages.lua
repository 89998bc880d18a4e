-- For each gate, its model's outage, or nothing if it is working.
local found, now = {}, clock()
for i, gate in ipairs(request.gates) do
  local outage = outage_at(gate, request.leases, now)
  found[i] = outage and outage_reply(outage) or false
end
return found
