-- For each model, its outage, or nothing if it is working.
local found, now = {}, clock()
for i, model in ipairs(request) do
  local outage = outage_at('$gate' .. model, now)
  found[i] = outage and outage_reply(outage) or false
end
return found
