"""One function for each thing that a user can do. Front ends only collect arguments and show."""
