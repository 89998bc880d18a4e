-- Send a lost step again, unless something has happened to it since it was found.
if tonumber(call('ZSCORE', request.sent, request.member)) ~= request.was then
  return 0
end
call(unpack(request.push))
call('ZADD', request.sent, request.now, request.member)
return 1
