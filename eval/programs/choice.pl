% A network's choice of one value, as a chain: either(Input, Value, Otherwise), and at last just(Value).
% An annotated disjunction says the same, but its circuits take two to three times as long to evaluate.

nn(choice_network, [Input]) :: taken(Input).

chosen(just(Value), Value).
chosen(either(Input, Value, _), Value) :- taken(Input).
chosen(either(Input, _, Otherwise), Value) :- \+ taken(Input), chosen(Otherwise, Value).
