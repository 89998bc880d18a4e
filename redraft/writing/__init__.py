"""What each role is told and how its reply is read. Pure: no model is called here."""
