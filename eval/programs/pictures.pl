% A picture is positive if a triangle meets another shape.
% A picture is the list of its pairs whose boxes meet: boxes(A, B) under the paper's rule, which asks no more of them,
% and overlap(A, B, Crop) where a second network judges from the crop whether the shapes do.

nn(shape_network, [Object], Kind, [triangle, circle, rectangle]) :: shape(Object, Kind).
nn(touch_network, [Crop]) :: touches(Crop).

contact(boxes(A, B), A, B).
contact(overlap(A, B, Crop), A, B) :- touches(Crop).

deciding_pair(Picture, A, B) :- member(Pair, Picture), contact(Pair, A, B), shape(A, triangle).
deciding_pair(Picture, B, A) :- member(Pair, Picture), contact(Pair, A, B), shape(B, triangle).

positive(Picture) :- deciding_pair(Picture, _, _).
