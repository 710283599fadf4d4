"""A request in each of its forms, cut into accounts that only the workers parse."""
