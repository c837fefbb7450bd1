// The app's part of the address, as viz/app/address.py sends it.

import { address } from "./address.js";

let last;

// `tab` names the tab's history, and is no place to go back to.
const placeIn = ({ tab, ...place } = {}) => JSON.stringify(place);

export default function mount({ data }) {
  const arrived = data.arrivals !== last?.arrivals;
  const onSamePage = data.page === last?.page;
  const moved = placeIn(data.query) !== placeIn(last?.query);
  // The browser has made the step of history for an arrival, and Streamlit that for a new page.
  if (arrived || !onSamePage || moved || data.query.tab !== last.query.tab) {
    address.show(data.query, { arrived, newStep: !arrived && onSamePage && moved });
  }
  last = data;
}
