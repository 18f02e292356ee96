"""Plan files. Each format is a small reader into `gateway.validation.model.Plan`."""
