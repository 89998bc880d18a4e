-- Look through the runs of one span of time: request.count of them, from request.from back. Returns
-- {where the span ends, or nothing at request.since; the bytes read; and {created, id} for each run
-- whose terms hold every needle}. It gives up, and returns nothing, after request.bytes.
local index = request.index
local floor = call('ZRANGE', index, request.from, request.since, 'BYSCORE', 'REV',
  'LIMIT', request.count - 1, 1, 'WITHSCORES')[2]

local needles = request.needles
local found, read = {}, 0

local function holds_all(key)
  local terms = #needles > 0 and call('HGET', key, '$TERMS_FIELD') or ''
  for _, needle in ipairs(needles) do
    read = read + #terms
    if not string.find(terms, needle, 1, true) then
      return false
    end
  end
  return true
end

for _, id in ipairs(call('ZRANGE', index, request.from, floor or request.since, 'BYSCORE', 'REV')) do
  if read > request.bytes and request.count > 1 then
    return false
  end
  if holds_all('$run' .. id) then
    found[#found + 1] = {call('ZSCORE', index, id), id}
  end
end
return {floor or false, read, found}
