"""One operator, written with each library. `protocol` says what all of them do."""
