// The start of an attention kernel.
assert(behind >= 0 && ahead >= 0, "behind and ahead count keys: for no limit, pass a large number");
#ifdef MASK
assert((MASK_B == 1 || MASK_B == B) && (MASK_H == 1 || MASK_H == H) && (MASK_Q == 1 || MASK_Q == Q_LEN),
       "each of the first three extents of mask is 1, or that of q");
#endif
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
