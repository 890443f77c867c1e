"""CHAIR (Rohrbach et al. 2018): captions that name an object that is not in the photo."""

from collections.abc import Iterable, Iterator

from mscap_tf.evaluation.words import Words, plain_words

# Each of COCO's 80 objects, then other words for it.
_OBJECTS = """
person, people, man, men, woman, women, boy, girl, child, children, kid, baby, toddler, lady, guy, \
    gentleman, gentlemen, teenager, adult, player, skier, surfer, skateboarder, snowboarder, \
    rider, biker, cyclist, batter, catcher, pitcher, umpire, chef, worker, officer, soldier, \
    student, passenger, pedestrian, bride, groom, crowd
bicycle, bike
car, taxi, van, minivan, suv, sedan, jeep, automobile
motorcycle, motorbike, motor bike, motor cycle, dirt bike, moped, scooter
airplane, plane, aeroplane, jet, jetliner, airliner, aircraft, biplane, passenger jet, \
    passenger plane
bus, minibus, passenger bus
train, locomotive, tram, train car, passenger train
truck, lorry, pickup, firetruck
boat, ship, sailboat, canoe, kayak, ferry, yacht
traffic light, traffic signal, stop light, stoplight
fire hydrant, hydrant
stop sign
parking meter
bench
bird, duck, goose, geese, swan, gull, seagull, pigeon, parrot, owl, eagle, hawk, pelican, heron
cat, kitten, kitty
dog, puppy, pup, terrier, retriever, poodle, bulldog, collie, labrador, pug, beagle
horse, pony, foal
sheep, lamb, ram
cow, cattle, bull, calf, calves, ox, oxen
elephant, baby elephant, adult elephant
bear, grizzly, panda
zebra, baby zebra, adult zebra
giraffe, baby giraffe, adult giraffe
backpack, rucksack
umbrella, parasol
handbag, purse
tie, necktie, bowtie
suitcase, suit case, luggage
frisbee
skis, ski
snowboard, snow board
sports ball, ball
kite
baseball bat, bat
baseball glove, glove, mitt
skateboard, skate board
surfboard, surf board
tennis racket, racket, racquet
bottle
wine glass, wineglass, glass of wine, glasses of wine
cup, mug, teacup
fork
knife, knives
spoon
bowl
banana
apple
sandwich, burger, hamburger, cheeseburger
orange, tangerine
broccoli
carrot
hot dog, hotdog
pizza
donut, doughnut
cake, cupcake, cheesecake
chair, armchair, stool, recliner
couch, sofa, loveseat, futon
potted plant, houseplant, house plant
bed
dining table, table, desk
toilet, toilet bowl, urinal
tv, television, monitor
laptop, computer
mouse, mice, computer mouse
remote, controller
keyboard, computer keyboard
cell phone, phone, cellphone, smartphone, iphone
microwave, microwave oven
oven, stove
toaster, toaster oven
sink
refrigerator, fridge, freezer
book
clock
vase
scissors
teddy bear, teddy, stuffed bear, stuffed animal
hair drier, hair dryer, hairdryer, blow dryer
toothbrush, tooth brush
"""
_LONGEST_NAME = 3


def _forms(name: str) -> Iterator[Words]:
    plural = name + "es" if name.endswith(("s", "x", "ch", "sh")) else name + "s"
    return (tuple(form.split()) for form in (name, plural, name.removesuffix("y") + "ies"))


_BY_NAME = {
    form: names[0]
    for names in (line.split(",") for line in _OBJECTS.strip().splitlines())
    for name in names
    for form in _forms(name)
}


def named_objects(text: str) -> set[str]:
    """Longer names come first, so a hot dog is no dog."""
    words = tuple(word.removesuffix("'s") for word in plain_words(text))
    found, start = set(), 0
    while start < len(words):
        names = (words[start : start + length] for length in range(_LONGEST_NAME, 0, -1))
        if name := next((name for name in names if name in _BY_NAME), ()):
            found.add(_BY_NAME[name])
        start += len(name) or 1
    return found


def names_absent_object(caption: str, references: Iterable[str]) -> bool:
    absent = named_objects(caption).difference(*map(named_objects, references))
    if not {"oranges", "tangerine", "tangerines"} & set(plain_words(caption)):
        absent.discard("orange")  # It is usually the colour.
    return bool(absent)
