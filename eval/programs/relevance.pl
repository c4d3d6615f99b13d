% A quantity is relevant unless it names another container or entity than the question does.
%
% For each aspect, a clause chooses (see choice.pl) none, or word(N) for a word that both clauses have, or some other word.

agree(aspect(Told, _)) :- chosen(Told, none).
agree(aspect(_, Asked)) :- chosen(Asked, none).
agree(aspect(Told, Asked)) :- chosen(Told, word(N)), chosen(Asked, word(N)).

relevant(Container, Entity) :- agree(Container), agree(Entity).
