"""The server. Its front process holds the connections and the queue, and loads no model."""
