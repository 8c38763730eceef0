"""All that both backends and every front end share. It needs only numpy."""
