-- Give rows of a batch their copies of earlier Results (see store/rows.py).
local id = request.id
local batch, tries, sheet = '$batch' .. id, '$batch_tries' .. id, '$batch_sheet' .. id
call('SADD', '$KEEPING', id)
for _, row in ipairs(request.rows) do
  local own = id .. ':' .. (row.index + 1)
  local known = call('HMGET', tries, row.index, 'kept:' .. row.index, 'deleted:' .. own)
  if not (known[1] or known[2] or known[3]) and call('EXISTS', '$run' .. own) == 0 then
    -- An open run may have moved on since it was read.
    local status = row.follows and call('HGET', '$run' .. row.run_id, 'status') or row.status
    local place = status .. ' ' .. row.run_id .. (row.follows and ' follows' or '')
    call('HSET', tries, 'kept:' .. row.index, place, 'run:' .. row.run_id, row.index)
    call('HSET', sheet, 'kept:' .. row.index, row.copy)
    call('HINCRBY', batch, status, 1)
    if row.follows then
      call('SADD', row.follows, id)
    end
  end
end
