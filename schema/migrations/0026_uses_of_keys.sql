-- What a key's state and a thread are still needed for, so that retention spares no others.
ALTER TABLE events ADD COLUMN key bytea;  -- as in `keys`. Only a sweep reads it, so it has no index.
ALTER TABLE keys ADD COLUMN incidents text[];  -- that its record names
ALTER TABLE threads RENAME COLUMN started_at TO received_at;  -- these two name the latest delivery in it
ALTER TABLE threads ADD COLUMN delivery_id bytea;
