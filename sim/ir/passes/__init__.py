"""From a decoded Program, which holds everything, to the small one that timing runs."""
