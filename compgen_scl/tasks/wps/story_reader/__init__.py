"""`--perception story`: a pretrained encoder reads the whole story, for `story.scl` and `operations.scl`.

The first program balances gains against losses. The second multiplies, divides or compares two such balances.

The encoder's lower half is frozen, the next third gets low-rank adapters, and the rest is dropped. Numbers are
replaced, so that their sizes tell it nothing. It learns from answers alone, with these aids:

- `lexicon`, a logistic model that trains first, settles which side of a balance is which, and which number is a rate.
- `cues` marks what the form of the words shows, such as an "each" or a "than". What that means is learned.
- `augmentation` retells each story with other people, things, ages and dates. `--no-distractors` turns it off.
- `views` shows each update without the others. A story of more than six numbers is read only so.

One-step training suggests that any third quantity is irrelevant, so setting one aside costs `--ignore-weight`.
"""
