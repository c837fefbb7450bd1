// The app's part of the address, as viz/app/address.py sends it.

import { address } from "./address.js";

let last;

export default function mount({ data }) {
  const arrived = data.arrivals !== last?.arrivals;
  const onSamePage = data.page === last?.page;
  const changed = JSON.stringify(data.query) !== JSON.stringify(last?.query);
  // The browser has made the step of history for an arrival, and Streamlit that for a new page.
  if (arrived || !onSamePage || changed) {
    address.show(data.query, { arrived, newStep: !arrived && onSamePage });
  }
  last = data;
}
