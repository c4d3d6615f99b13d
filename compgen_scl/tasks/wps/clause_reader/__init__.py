"""`--perception clauses`: rules cut the text into clauses, and small networks read one at a time.

1. `grammar` gives each quantity a clause, and restores a left-out subject or verb. What a verb means is learned.
2. `people.scl` resolves pronouns. `transfers.scl` says what who acts on whom suggests of a sign, and restores the
   recipient of "Bo gave 3" for the verbs that training mostly shows with one.
3. Each of `--readers` BiLSTMs gives a clause's role, container and entity, and whether it is a transfer.
4. `relevance.scl` sets aside what names another container or entity than the question.
5. `word_problem.scl` gives the answer, through `accumulator.scl`.

The paper has none of the remedies that a `--no-` flag takes away. Any second update needs `--clauses`, stories of two
people need `--people`, those told out of order `--word-noise`, and irrelevant quantities `--distractors`. The others
matter little. To measure one, give it to
`python -m eval.seeds --task wps --data bundled --data eval/harder.jsonl --out runs/ablation`.
"""
