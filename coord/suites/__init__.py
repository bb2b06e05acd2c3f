"""`coord bench`: experiments over several data sets, each profiled and exported."""
