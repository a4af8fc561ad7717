"""Six lessons on simulated galaxies, each with one control and the truth to compare with."""

from starmass.lessons.course import STEPS, LessonStep, lesson
