-- Look through runs until request.bytes have been read. Returns {how many were looked at, the
-- positions of those whose terms hold every needle, {position, brief} of those with no terms}.
local found, briefs, left = {}, {}, request.bytes
for i, id in ipairs(request.ids) do
  local terms = call('HGET', request.prefix .. id, request.terms)
  if terms then
    local holds = true
    for _, needle in ipairs(request.needles) do
      left = left - #terms
      if not string.find(terms, needle, 1, true) then
        holds = false
        break
      end
    end
    if holds then
      found[#found + 1] = i - 1
    end
  else
    local brief = call('HGET', request.prefix .. id, request.brief)
    if brief then
      left = left - #brief
      briefs[#briefs + 1] = {i - 1, brief}
    end
  end
  if left <= 0 then
    return {i, found, briefs}
  end
end
return {#request.ids, found, briefs}
