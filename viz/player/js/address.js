// Keeps the moment and the view in the address, so that reload, Back and a link return to them.
//
// A page has one instance of this module, whichever components import it: see linker.js.

const PAUSE = 400; // ms between writes; Safari refuses more than 100 in 30 s

const read = () => Object.fromEntries(new URLSearchParams(location.search));

class Address {
  #query = null; // the app's part. It is null until the app has sent it, and on a saved page
  #arrival = read(); // what a reload, a link or Back asked for, until the user goes elsewhere
  #views = new Set();
  #left = new Map(); // the state of each view that was on another page
  #timer = null;

  constructor() {
    addEventListener("popstate", () => {
      this.#query = null;
      this.#arrival = read();
      for (const view of this.#here()) view.restore(this.#arrival);
    });
    // The click may be on a link to another page, after which this step cannot be written.
    addEventListener("pointerdown", () => this.#timer && this.write(), true);
  }

  /**
   * Keep a view's state, and return the function that ends this. `id` names what it shows,
   * `state()` gives `{key: value}`, and `restore(state)` takes that, or anything a link may hold.
   * The view calls `changed()` whenever its state does.
   */
  keep(id, { state, restore }) {
    const view = { state, restore, path: location.pathname };
    restore(this.#arrival ?? this.#left.get(id) ?? {});
    this.#views.add(view);
    this.changed();
    return () => {
      if (this.#views.delete(view)) this.#left.set(id, state());
    };
  }

  changed() {
    this.#timer ??= setTimeout(() => this.write(), PAUSE);
  }

  show(query, { arrived, newStep }) {
    this.#query = query;
    this.path = location.pathname;
    if (!arrived) this.#arrival = null;
    if (newStep) history.pushState({}, "", location.href);
    this.write();
  }

  /** Bring the address up to date now. */
  write() {
    clearTimeout(this.#timer);
    this.#timer = null;
    if (!this.#query || this.path !== location.pathname) return;
    const views = this.#here();
    // A view that a link names may take seconds to come, and a reload meanwhile must not lose it.
    const awaited = Object.entries((!views.length && this.#arrival) || {});
    const shown = views.flatMap((view) => Object.entries(view.state()));
    const own = [...awaited.filter(([key]) => KEYS.includes(key)), ...shown];
    const pairs = [...Object.entries(this.#query), ...own.filter(([, value]) => value != null)];
    const search = String(new URLSearchParams(pairs)).replace(/%3A|%2C|%2F/g, decodeURIComponent);
    history.replaceState(history.state, "", location.pathname + (search && `?${search}`));
  }

  #here() {
    return [...this.#views].filter((view) => view.path === location.pathname);
  }
}

const KEYS = ["cycle", "play", "speed", "view", "zoom", "step"]; // as in viz/app/address.py

export const address = new Address();
