-- Offer a batch's next rows.
offer_rows(unpack(request))
