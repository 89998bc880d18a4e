-- Look through the runs of one span of time: from request.from back to where some index has given
-- request.count. Returns {where the span ends, or nothing at request.since; the bytes read; and
-- {created, id} for each run whose terms hold every needle, or {created, id, brief} if it has no
-- terms}. It gives up, and returns nothing, after request.bytes.
local floor
for _, index in ipairs(request.indexes) do
  local score = call('ZRANGE', index, request.from, request.since, 'BYSCORE', 'REV',
    'LIMIT', request.count - 1, 1, 'WITHSCORES')[2]
  if score and not (floor and tonumber(floor) > tonumber(score)) then
    floor = score
  end
end

local prefix, field, needles = request.prefix, request.terms, request.needles
local found, read = {}, 0

local function holds_all(terms)
  for _, needle in ipairs(needles) do
    read = read + #terms
    if not string.find(terms, needle, 1, true) then
      return false
    end
  end
  return true
end

for _, index in ipairs(request.indexes) do
  for _, id in ipairs(call('ZRANGE', index, request.from, floor or request.since, 'BYSCORE', 'REV')) do
    if read > request.bytes and request.count > 1 then
      return false
    end
    local terms = call('HGET', prefix .. id, field)
    local brief = not terms and call('HGET', prefix .. id, request.brief)
    if brief or (terms and holds_all(terms)) then
      read = read + (brief and #brief or 0)
      found[#found + 1] = {call('ZSCORE', index, id), id, brief or nil}
    end
  end
end
return {floor or false, read, found}
