-- Set fields on runs without ever bringing one back. Each note is {key, field, value, ...}. With
-- request.owner, only while that claim holds a step of the run. Returns how many were written.
local written = 0
for _, note in ipairs(request.notes) do
  local stored
  if request.owner then
    stored = string.find(call('HGET', note[1], 'state') or '', request.owner, 1, true)
  else
    stored = call('HEXISTS', note[1], 'state') == 1
  end
  if stored then
    call('HSET', unpack(note))
    written = written + 1
  end
end
return written
