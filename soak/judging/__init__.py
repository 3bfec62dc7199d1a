"""Pure judges of a `Record`. None of them uses trimtab's own decision code."""
