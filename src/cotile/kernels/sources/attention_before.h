// The start of an attention kernel.
#if SPLIT
assert(PARTS > 0, "parts has no room for a part");
#endif

// Indices are checked by a launch of their own, so that a bad one leaves o untouched.
#ifdef INDEX
parallel by 1 : block foreach batch in B {
  assert(lengths.at(batch) >= 0 && lengths.at(batch) <= KV_LEN,
         "an entry of 'lengths' is negative, or more than the keys that k or the table has room for");
#ifdef PAGE
  apply slot in SLOTS {
    page = table.at(batch, slot);
    if (slot >= START(0) / PAGE && slot * PAGE < LENGTH)
      assert(page >= 0 && page < PAGES, "an entry of 'table' that is in use names no page of k");
  }
#endif
}
#endif
