-- Give rows of a batch their copies of earlier Results (see store/rows.py).
call('SADD', request.keeping, request.id)
for _, row in ipairs(request.rows) do
  local own = request.id .. ':' .. (row.index + 1)
  local known = call('HMGET', request.tries, row.index, 'kept:' .. row.index, 'deleted:' .. own)
  if not (known[1] or known[2] or known[3]) and call('EXISTS', request.run .. own) == 0 then
    -- An open run may have moved on since it was read.
    local status = row.follows and call('HGET', request.run .. row.run_id, 'status') or row.status
    local place = status .. ' ' .. row.run_id .. (row.follows and ' follows' or '')
    call('HSET', request.tries, 'kept:' .. row.index, place, 'run:' .. row.run_id, row.index)
    call('HSET', request.sheet, 'kept:' .. row.index, row.copy)
    call('HINCRBY', request.batch, status, 1)
    if row.follows then
      call('SADD', row.follows, request.id)
    end
  end
end
