"""The data catalog, plan versions, links, settings, trackers and tokens: what every face edits."""
