-- Turn each row that a batch kept from one of these runs into a deleted row.
local id = request.id
local batch, tries, sheet = '$batch' .. id, '$batch_tries' .. id, '$batch_sheet' .. id
for _, run_id in ipairs(request.run_ids) do
  local index = call('HGET', tries, 'run:' .. run_id)
  if index then
    local place = call('HGET', tries, 'kept:' .. index)
    -- First, because a full Redis lets a script that has begun by freeing memory go on.
    call('HDEL', sheet, index, 'kept:' .. index)
    call('HDEL', tries, 'run:' .. run_id, 'kept:' .. index)
    if place then
      call('HSET', tries, 'deleted:' .. id .. ':' .. (index + 1), 1)
      call('HINCRBY', batch, string.match(place, '%S+'), -1)
      call('HINCRBY', batch, 'cancelled', 1)
    end
  end
end
