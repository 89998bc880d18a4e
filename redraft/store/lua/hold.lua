-- Change holds on attachments. Returns, for each, whether its file is stored.
local stored = {}
for i, terms in ipairs(request) do
  stored[i] = hold(unpack(terms))
end
return stored
