-- Let some of a batch's held rows go. Returns how many.
return release_held(request.held, request.parked, request.due, 1000)
