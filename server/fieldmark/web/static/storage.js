// What the tab remembers through a reload. The browser forgets it when the tab is closed.

export function remembered(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key));
  } catch {
    return null; // The user has turned storage off.
  }
}

/** Returns whether there was room. */
export function remember(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
