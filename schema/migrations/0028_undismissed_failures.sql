-- So that the list of failures need not walk past an outage that was dismissed in bulk.
CREATE INDEX ON deliveries (tenant, mishap, received_at, id)
WHERE tenant <> '' AND mishap IS NOT NULL AND dismissed_at IS NULL;
