-- Turn each row that a batch kept from one of these runs into a deleted row.
for _, run_id in ipairs(request.run_ids) do
  local index = call('HGET', request.tries, 'run:' .. run_id)
  if index then
    local place = call('HGET', request.tries, 'kept:' .. index)
    -- First, because a full Redis lets a script that has begun by freeing memory go on.
    call('HDEL', request.sheet, index, 'kept:' .. index)
    call('HDEL', request.tries, 'run:' .. run_id, 'kept:' .. index)
    if place then
      call('HSET', request.tries, 'deleted:' .. request.id .. ':' .. (index + 1), 1)
      call('HINCRBY', request.batch, string.match(place, '%S+'), -1)
      call('HINCRBY', request.batch, 'cancelled', 1)
    end
  end
end
